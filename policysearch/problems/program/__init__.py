"""A model that can only be run whole, such as a NetLogo model or a compiled program. See docs/programs.md."""
