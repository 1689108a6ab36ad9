"""Run the ``perceptlib`` command as ``python -m perceptlib``."""

from perceptlib.cli import main

if __name__ == "__main__":
    main()
