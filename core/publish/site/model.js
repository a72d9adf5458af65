// The building from above, cut below one storey's ceiling, with a tape measure. Here y is up, as in glTF.
"use strict";

const CUT = 2.0; // metres above the floor
const CLICK = 5; // pixels that a pointer may move and still click

class Model {
  constructor(canvas, tape, readout) {
    Object.assign(this, { canvas, tape, readout, ends: [], scene: new Viewers.Scene() });
    this.renderer = new Viewers.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
    this.renderer.clippingPlanes = [(this.cut = new Viewers.Plane(new Viewers.Vector3(0, -1, 0), 0))];
    this.camera = new Viewers.PerspectiveCamera(35, 1, 0.2, 2000);
    this.controls = new Viewers.OrbitControls(this.camera, canvas);
    this.controls.maxPolarAngle = 1.45;
    this.controls.keyPanSpeed = 25;
    this.controls.keyRotateSpeed = 15;
    this.controls.listenToKeyEvents(canvas);
    this.controls.addEventListener("change", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(canvas);
    canvas.addEventListener("pointerdown", event => (this.down = event));
    canvas.addEventListener("click", ({ offsetX, offsetY, clientX, clientY }) => {
      if (Math.hypot(clientX - this.down.clientX, clientY - this.down.clientY) > CLICK) return;
      this.measure((2 * offsetX) / canvas.clientWidth - 1, 1 - (2 * offsetY) / canvas.clientHeight);
    });
    canvas.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") this.measure(0, 0);
      const share = { "+": 0.15, "=": 0.15, "-": -0.15 }[key];
      if (share) this.camera.position.lerp(this.controls.target, share);
      this.controls.update();
    });
    this.loaded = this.load();
  }

  async load() {
    const { scene } = await new Viewers.GLTFLoader().parseAsync((await loadBytes("views/model.js")).buffer, "");
    scene.traverse(({ material }) => {
      // Faces look into their rooms, so with their backs hidden one sees in through ceilings and near walls.
      if (material) material.side = Viewers.FrontSide;
      // An artist's own material may expect lamps, and there are none.
      if (material?.emissive) Object.assign(material, { emissive: material.color, emissiveMap: material.map });
    });
    this.scene.add(scene).updateMatrixWorld();
  }

  async show(number) {
    await this.loaded;
    const { level } = TOUR.storeys[number], box = new Viewers.Box3(), point = new Viewers.Vector3();
    this.cut.constant = level + CUT;
    this.scene.traverse(({ geometry, matrixWorld }) => {
      for (let n = 0; n < (geometry?.attributes.position.count ?? 0); n++) {
        point.fromBufferAttribute(geometry.attributes.position, n).applyMatrix4(matrixWorld);
        if (Math.abs(point.y - level - 0.8) < 1.2) box.expandByPoint(point);
      }
    });
    if (box.isEmpty()) box.setFromObject(this.scene);
    const narrow = Math.min(1, this.canvas.clientWidth / this.canvas.clientHeight);
    const distance = (1.35 * box.getSize(point).length()) / narrow;
    this.camera.position.setFromSphericalCoords(distance, 0.6, TOUR.turn).add(box.getCenter(this.controls.target));
    this.controls.update();
    this.ends = [];
    this.draw();
  }

  /** `x` and `y` run from -1 to 1 across the canvas. A third point starts again. */
  measure(x, y) {
    const caster = new Viewers.Raycaster();
    caster.setFromCamera(new Viewers.Vector2(x, y), this.camera);
    const hit = caster.intersectObject(this.scene).find(({ point }) => point.y <= this.cut.constant);
    this.ends = hit ? [...(this.ends.length === 1 ? this.ends : []), hit.point] : [];
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !this.scene.children.length) return;
    if (this.size !== (this.size = `${width} ${height}`)) this.renderer.setSize(width, height, false);
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.renderer.render(this.scene, this.camera);
    const [line, ...dots] = this.tape.children;
    for (const n of [0, 1]) {
      const end = this.ends[n]?.clone().project(this.camera);
      dots[n].style.display = line.style.display = end ? "" : "none";
      for (const [axis, value] of end ? [["x", ((1 + end.x) * width) / 2], ["y", ((1 - end.y) * height) / 2]] : []) {
        dots[n].setAttribute(`c${axis}`, value);
        line.setAttribute(`${axis}${n + 1}`, value);
      }
    }
    const words = ["Click two points to measure", "Click the other end"][this.ends.length] ?? this.length();
    if (this.readout.textContent !== words) this.readout.textContent = words;
  }

  length() {
    const metres = this.ends[0].distanceTo(this.ends[1]), inches = Math.round(metres / 0.0254);
    return TOUR.feet ? `${Math.floor(inches / 12)}' ${inches % 12}"` : `${metres.toFixed(2)} m`;
  }
}
