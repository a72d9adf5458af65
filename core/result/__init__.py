"""The result folder and its reports."""

STAGING = ".defurnish-"  # how the names begin of the hidden folders in which a result is written
SUMMARY = "batch.json"
MESH_FORMATS = {"glb": "mesh.glb", "obj": "mesh.obj", "fbx": "mesh.fbx", "usd": "mesh.usdz"}
PRIVATE = (
    "Share only mesh.glb, building.json, plans/, panos/ and export/: "
    "previews/, the report and scene.blend show the furnished rooms."
)
