"""What each command does. `hypersim_assets.cli` imports one only when it is called."""
