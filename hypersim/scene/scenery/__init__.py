"""What a workcell takes from its scan to look real: the table top's texture, the light, and a panorama."""
