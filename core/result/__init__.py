"""The result folder and its reports."""
