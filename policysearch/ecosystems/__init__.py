"""The built-in models. They use the contract that any problem does, and no generic module imports them."""
