"""A module for each command. Its `add` gives the parser a subcommand whose `command` returns the exit code.

Enabling the extension imports none of them, and each imports its heavy parts only when it runs.
"""
