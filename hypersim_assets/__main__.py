"""`python -m hypersim_assets` is the `hypersim` command."""

from hypersim_assets.cli import main

raise SystemExit(main())
