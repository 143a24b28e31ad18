# The nodes to scrape, at the port of their metrics_listen. Under Slurm, this prints the list:
#   sinfo --noheader --Node --format='    - %N:19431' | sort --unique
- targets:
    - localhost:19431
