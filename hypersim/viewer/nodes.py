"""The viewer's 3D scene. Its world frame is the cell frame as it was when the viewer opened."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import trimesh
import viser
from PIL import Image
from scipy import special
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from hypersim.geometry.mesh import Mesh
from hypersim.geometry.transforms import apply, invert, rigid
from hypersim.scene.site.space import TOP_NOISE
from hypersim.splat.gaussians import SH_CONSTANT, Gaussians
from hypersim.viewer.editor import WorkcellEditor

BASE_HANDLE, CAMERA_HANDLE = 0.45, 0.18
"""The length of the handles' arrows, in metres."""
_MOST_SPLATS = 1_000_000
_MOST_FACES = 300_000
_CEILING = 2.1
"""The scan above this height in metres is not shown, so that a room can be looked into."""
_NEAR_MESH = 0.05
"""Splats farther than this many metres from the mesh are guesses that would fog the view, and are not shown."""
_TABLE_SUNK = 0.004
"""The mesh of a scanned table is pressed this many metres under its textured top, so that the two do not flicker."""
_SURFACE_COLOR, _CAMERA_COLOR = (255, 130, 0), (220, 0, 160)


class SceneNodes:
    """Shows an editor's scan and workcell, with handles on the base and the cameras.

    Args:
        scene: viser's scene, which is emptied first.
        editor: What to show.
        on_base: Called with `scan_from_cell` as the base is dragged, and with True once it is let go.
        on_camera: Called with a camera's name and `cell_from_camera` as it is dragged.

    Attributes:
        layers: The parent node of each part that can be hidden, by its name in the panel.
    """

    def __init__(
        self,
        scene: viser.SceneApi,
        editor: WorkcellEditor,
        on_base: Callable[[np.ndarray, bool], None],
        on_camera: Callable[[str, np.ndarray], None],
    ) -> None:
        self._scene, self._editor = scene, editor
        self._scan_from_world = editor.workcell.scan_from_cell
        self._cell_from_base = editor.setup.cell_from_base
        scene.reset()
        scene.configure_default_lights(cast_shadow=False)
        scene.configure_environment_map(None)
        scene.add_light_ambient("/light", intensity=2.0)
        self._base = self._add_base(on_base)
        scene.add_label("/base/label", "base", anchor="top-right")
        scene.add_frame("/base/cell", show_axes=False, **_placed(invert(self._cell_from_base)))
        self.layers = {
            "Splats": scene.add_frame("/splats", show_axes=False),
            "Mesh": scene.add_frame("/mesh", show_axes=False),
            **{
                name: scene.add_frame(_layer(name), show_axes=False)
                for name in ("Robot", "Layout", "Tool frame", "Cameras")
            },
        }
        self._scanned = KDTree(editor.placer.scan.survey.points)
        self._add_mesh()
        self._add_tool_frames()
        self._add_work_surface()
        self._add_cameras(on_camera)
        self._bodies: list[viser.SceneNodeHandle] = []
        self.refresh()

    def refresh(self) -> None:
        """Shows the editor's present pose, room and layout."""
        editor = self._editor
        world_from_base = invert(self._scan_from_world) @ editor.workcell.scan_from_cell @ self._cell_from_base
        for attribute, value in _placed(world_from_base).items():
            setattr(self._base, attribute, value)
        self._add_splats(editor.room.backdrop.gaussians)
        for body in self._bodies:
            body.remove()
        self._bodies = []
        for index, (drawable, pose) in enumerate(zip(editor.scene.drawables, editor.scene.poses, strict=True)):
            layer = _layer("Robot" if drawable.name.startswith("robot.") else "Layout")
            for part, mesh in enumerate(drawable.meshes):
                node = self._scene.add_mesh_trimesh(f"{layer}/{index}.{part}", _as_trimesh(mesh), **_placed(pose))
                self._bodies.append(node)

    def _add_base(self, on_base: Callable[[np.ndarray, bool], None]) -> viser.SceneNodeHandle:
        if not self._editor.can_move_base:
            return self._scene.add_frame("/base", show_axes=False, **_placed(self._cell_from_base))
        handle = self._scene.add_transform_controls(
            "/base",
            scale=BASE_HANDLE,
            line_width=4,
            active_axes=(True, True, False),
            depth_test=False,
            **_placed(self._cell_from_base),
        )

        @handle.on_update
        async def _(event: viser.TransformControlsEvent) -> None:
            if event.phase != "start":
                on_base(self._scan_from_world @ _pose(handle) @ invert(self._cell_from_base), event.phase == "end")

        return handle

    def _add_cameras(self, on_camera: Callable[[str, np.ndarray], None]) -> None:
        for name, view in self._editor.camera_views.items():
            path, camera = f"{_layer('Cameras')}/{name}", view.camera
            if self._editor.can_move_camera(name):
                self._add_camera_handle(path, name, view.world_from_camera, on_camera)
            else:
                self._scene.add_frame(path, show_axes=False, **_placed(view.world_from_camera))
            fov = 2 * math.atan(camera.height / 2 / camera.fy)
            aspect = camera.width / camera.fx / (camera.height / camera.fy)
            self._scene.add_camera_frustum(
                f"{path}/frustum", fov, aspect, scale=0.1, thickness=0.004, color=_CAMERA_COLOR
            )
            self._scene.add_label(f"{path}/label", name, anchor="bottom-center", position=(0, -0.05, -0.03))

    def _add_camera_handle(
        self, path: str, name: str, cell_from_camera: np.ndarray, on_camera: Callable[[str, np.ndarray], None]
    ) -> None:
        handle = self._scene.add_transform_controls(
            path, scale=CAMERA_HANDLE, depth_test=False, **_placed(cell_from_camera)
        )

        @handle.on_update
        async def _(event: viser.TransformControlsEvent) -> None:
            if event.phase != "start":
                on_camera(name, _pose(handle))

    def _add_tool_frames(self) -> None:
        robot = self._editor.setup.robot
        for index, cell_from_tool in enumerate(self._cell_from_base @ robot.tool_poses(robot.home)):
            path = f"{_layer('Tool frame')}/{index}"
            self._scene.add_frame(path, axes_length=0.1, axes_radius=0.003, **_placed(cell_from_tool))

    def _add_work_surface(self) -> None:
        space = self._editor.placer.space
        corners = space.over_surface(0, space.surface.height + 0.003).corners()[[1, 5, 7, 3]]
        edges = np.stack([corners, np.roll(corners, 1, axis=0)], axis=1)
        self._scene.add_line_segments(f"{_layer('Layout')}/surface", edges, _SURFACE_COLOR, thickness=0.005)

    def _add_mesh(self) -> None:
        mesh = self._editor.placer.mesh
        if len(mesh.triangles) > _MOST_FACES:
            mesh = mesh.simplify_vertex_clustering(math.sqrt(2 * mesh.get_surface_area() / _MOST_FACES))
        vertices, faces = apply(invert(self._scan_from_world), np.asarray(mesh.vertices)), np.asarray(mesh.triangles)
        # glTF's vertex colours are linear.
        colors = np.asarray(mesh.vertex_colors).clip(0, 1) ** 2.2 if mesh.has_vertex_colors() else None
        below_ceiling = faces[vertices[faces, 2].min(axis=1) < _CEILING]
        if top := self._editor.workcell.top:
            is_table = np.abs(vertices[:, 2] - top.low[2]) < TOP_NOISE
            vertices[is_table, 2] = top.low[2] - _TABLE_SUNK
        shown = trimesh.Trimesh(vertices, below_ceiling, vertex_colors=colors, process=False)
        self._scene.add_glb("/mesh/scan", trimesh.exchange.gltf.export_glb(shown, tree_postprocessor=_make_unlit))

    def _add_splats(self, gaussians: Gaussians) -> None:
        world_from_scan = invert(self._scan_from_world)
        centres = apply(world_from_scan, gaussians.means)
        distances, _ = self._scanned.query(gaussians.means, distance_upper_bound=_NEAR_MESH)
        shown = np.flatnonzero(np.isfinite(distances) & (centres[:, 2] < _CEILING))
        shown = shown[np.argsort(-gaussians.logit_opacities[shown])[:_MOST_SPLATS]]
        if not len(shown):
            return
        gaussians = gaussians.select(shown)
        rotations = world_from_scan[:3, :3] @ Rotation.from_quat(gaussians.quats, scalar_first=True).as_matrix()
        axes = rotations * np.exp(gaussians.log_scales)[:, None]
        self._scene.add_gaussian_splats(
            "/splats/scan",
            centers=centres[shown],
            covariances=axes @ axes.swapaxes(1, 2),
            rgbs=(gaussians.sh[:, 0] * SH_CONSTANT + 0.5).clip(0, 1),
            opacities=special.expit(gaussians.logit_opacities)[:, None],
        )


def _make_unlit(gltf: dict[str, Any]) -> None:
    """A scan's colours hold its light already. Without a material, glTF draws a mesh as dark metal."""
    gltf["materials"] = [{"extensions": {"KHR_materials_unlit": {}}}]
    gltf["extensionsUsed"] = ["KHR_materials_unlit"]
    for mesh in gltf.get("meshes", []):
        for primitive in mesh["primitives"]:
            primitive["material"] = 0


def _layer(name: str) -> str:
    """The node of a layer that moves with the base."""
    return f"/base/cell/{name}"


def _placed(transform: np.ndarray) -> dict[str, Any]:
    """A (4, 4) transform as viser's `wxyz` and `position`."""
    return {"wxyz": Rotation.from_matrix(transform[:3, :3]).as_quat(scalar_first=True), "position": transform[:3, 3]}


def _pose(handle: viser.SceneNodeHandle) -> np.ndarray:
    """A node's (4, 4) pose in its parent's frame."""
    return rigid(Rotation.from_quat(handle.wxyz, scalar_first=True).as_matrix(), handle.position)


def _as_trimesh(mesh: Mesh) -> trimesh.Trimesh:
    material = trimesh.visual.material.PBRMaterial(
        baseColorFactor=[*np.power(mesh.color, 2.2), 1.0],
        baseColorTexture=None if mesh.texture is None else Image.fromarray(mesh.texture),
        metallicFactor=0.0,
        roughnessFactor=0.8,
    )
    # trimesh counts v from the bottom of a texture.
    uv = None if mesh.uv is None else mesh.uv * (1, -1) + (0, 1)
    visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    return trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_normals=mesh.normals, visual=visual, process=False)
