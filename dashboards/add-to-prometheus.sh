#!/bin/sh
# Has this machine's Prometheus scrape fxtail on these nodes, with fxtail's rules and alerts.
#
# usage: sh add-to-prometheus.sh NODE...
#
# It fills /etc/prometheus/fxtail/ and adds to /etc/prometheus/prometheus.yml, whose earlier text it
# keeps beside it. Run it again to change the nodes, or to update the rules; the token stays.
set -eu
shipped=$(dirname "$0")/prometheus
config=/etc/prometheus/prometheus.yml
folder=/etc/prometheus/fxtail

fail() {
    echo "add-to-prometheus.sh: $1" >&2
    exit 1
}

# The configuration, with the two rule files and the shipped scrape job at the heads of their lists.
extended_config() {
    sed -e '1,/^scrape_configs:/d' -e 's/^  //' -e "s|\[nodes.yml]|[$folder/nodes.yml]|" \
        -e 's/# authorization:/authorization:/' -e 's/#   credentials_file:/  credentials_file:/' \
        "$shipped/prometheus.yml" >"$folder/job.draft"
    awk -v folder="$folder" '
        function add(list, indent,    line) {
            added[list] = 1
            if (list == "rule_files")
                print indent "- " folder "/rules.yml\n" indent "- " folder "/alerts.yml"
            else
                while ((getline line <(folder "/job.draft")) > 0) print indent line
        }
        # YAML wants the new items indented as the others are, so they wait for the first of those.
        open && !/^[ \t\r]*(#|$)/ {
            add(open, match($0, /^ *-/) ? substr($0, 1, RLENGTH - 1) : "  ")
            open = ""
        }
        { print }
        /^(rule_files|scrape_configs):[ \t\r]*(#|$)/ { open = substr($0, 1, index($0, ":") - 1) }
        END {
            if (open) add(open, "  ")
            if (!added["rule_files"]) { print "rule_files:"; add("rule_files", "  ") }
            if (!added["scrape_configs"]) { print "scrape_configs:"; add("scrape_configs", "  ") }
        }' "$config"
    rm "$folder/job.draft"
}

[ $# -gt 0 ] || fail "name the nodes, as in: sh $0 node1 node2"
[ -w "$config" ] || fail "cannot write $config; install Prometheus, and run this as root"
umask 022
mkdir -p "$folder"
cp "$shipped/rules.yml" "$shipped/alerts.yml" "$folder"
{
    echo "- targets:"
    printf "    - '%s:19431'\n" "$@"
} >"$folder/nodes.yml"
if [ ! -s "$folder/token" ]; then
    od -An -N32 -tx1 /dev/urandom | tr -d ' \n' | install -m 640 -g prometheus /dev/stdin "$folder/token"
fi

if ! grep -q "$folder/nodes.yml" "$config"; then
    # The configuration may hold other jobs' passwords.
    (umask 077 && extended_config >"$config.draft")
    promtool check config "$config.draft" >/dev/null ||
        fail "$config is left as it was, since promtool refuses $config.draft; mend and rename that"
    cp -p "$config" "$config.before-fxtail"
    cat "$config.draft" >"$config"
    rm "$config.draft"
fi
systemctl try-reload-or-restart prometheus
echo "Prometheus scrapes fxtail on $*. Each needs $folder/token as its /etc/fxtail/scrape-token."
