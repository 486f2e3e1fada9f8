"""An experiment's folder and manifest: saving it, and repeating it."""
