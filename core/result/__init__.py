"""The result folder and its reports."""

STAGING = ".defurnish-"  # how the name begins of the hidden folder in which a result is written
MESH_FORMATS = {"glb": "mesh.glb", "obj": "mesh.obj", "fbx": "mesh.fbx", "usd": "mesh.usdz"}
