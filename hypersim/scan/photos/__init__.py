"""A scan from photographs alone: poses by structure from motion, depth by stereo, and a stated scale."""
