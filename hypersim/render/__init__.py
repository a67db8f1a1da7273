"""The foreground rasteriser, and compositing over splats."""
