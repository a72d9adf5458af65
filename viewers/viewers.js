// What the pages use of the viewers. It becomes one plain script, since a page opened from a file cannot load modules.
import "@photo-sphere-viewer/core/index.css";

export { Viewer } from "@photo-sphere-viewer/core";
export { EquirectangularTilesAdapter } from "@photo-sphere-viewer/equirectangular-tiles-adapter";
export { Box3, FrontSide, PerspectiveCamera, Plane, Raycaster, Scene, Vector2, Vector3, WebGLRenderer } from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
export { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
