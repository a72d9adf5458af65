"""Fine-tuning. A recipe is a module with its examples, its losses and its validation; loop.py runs any of them."""
