"""`python -m swiftcluster`."""

from swiftcluster.cli import main

if __name__ == "__main__":
    main()
