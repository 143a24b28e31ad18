# The nodes to scrape. Under Slurm, this prints the list:
#   sinfo --noheader --Node --format='    - %N:19430' | sort --unique
- targets:
    - localhost:19430
