"""`python -m nearfold` is the `nearfold` command."""

from nearfold.cli.main import main

if __name__ == "__main__":
    main()
