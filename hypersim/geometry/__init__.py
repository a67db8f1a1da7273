"""Transforms, cameras and meshes. Metres and radians; cameras use OpenCV axes."""
