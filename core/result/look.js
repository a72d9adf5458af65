// Photo Sphere Viewer, set up to work from a file, with a second layer that a slider uncovers.
"use strict";

/** The content of a script that viewer.py wrote. */
function loadBytes(address) {
  return new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: address });
    script.onload = () => {
      const text = atob(script.bytes), bytes = new Uint8Array(text.length);
      for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
      script.remove();
      resolve(bytes);
    };
    script.onerror = () => reject(new Error(`${address} is missing`));
    document.head.append(script);
  });
}

class Look {
  /** `element` takes the focus for the arrow keys. */
  constructor(element) {
    this.element = element;
    this.touched = false; // the finest tiles wait for this, which keeps the first view light
    this.viewer = this.addViewer();
    element.tabIndex = 0;
    element.addEventListener("focus", () => this.viewer.startKeyboardControl());
    element.addEventListener("blur", () => this.viewer.stopKeyboardControl());
    for (const type of ["pointerdown", "wheel", "keydown"]) {
      addEventListener(type, () => (this.touched = true), { capture: true, passive: true });
    }
    this.viewer.addEventListener("render", () => this.follow());
  }

  addViewer() {
    const container = this.element.appendChild(document.createElement("div"));
    container.style.cssText = "position: absolute; inset: 0; isolation: isolate";
    const viewer = new Viewers.Viewer({
      container,
      adapter: Viewers.EquirectangularTilesAdapter.withConfig({ baseBlur: false }),
      navbar: false,
      keyboard: false,
      minFov: 20,
      maxFov: 100,
      defaultZoomLvl: this.element.clientWidth < this.element.clientHeight ? 10 : 40,
      rendererParameters: { antialias: false },
    });
    const loader = viewer.textureLoader;
    loader.loadFile = async address => new Blob([await loadBytes(address)], { type: "image/jpeg" });
    loader.loadImage = async address => loader.blobToImage(await loader.loadFile(address));
    return viewer;
  }

  /** STEM.js is the whole picture, and STEM-LEVEL-COLUMN-ROW.js are its tiles, if it has `levels`. */
  panorama({ stem, levels }) {
    const tileUrl = (column, row, level) =>
      levels && (this.touched || !level) ? `${stem}-${level}-${column}-${row}.js` : null;
    return { baseUrl: `${stem}.js`, levels: levels ?? [{ width: 1024, cols: 4, rows: 2 }], tileUrl };
  }

  /** `upper` is another picture from the same place, or null. `options` are those of the viewer's setPanorama. */
  async show(picture, upper, options) {
    const still = { transition: false, showLoader: false, ...options };
    if (upper && !this.upper) {
      this.upper = this.addViewer();
      this.upper.parent.style.pointerEvents = "none";
      this.upper.parent.style.clipPath = "inset(0 calc(100% - var(--split, 50%)) 0 0)";
    }
    if (this.upper) this.upper.parent.style.visibility = upper ? "" : "hidden";
    this.comparing = Boolean(upper);
    if (upper) still.transition = false;
    await Promise.all([
      this.viewer.setPanorama(this.panorama(picture), { ...still }),
      upper && this.upper.setPanorama(this.panorama(upper), { ...still }),
    ]);
    this.follow();
  }

  follow() {
    if (!this.comparing || !this.upper.state.ready) return;
    this.upper.rotate(this.viewer.getPosition());
    this.upper.zoom(this.viewer.getZoomLevel());
  }

  /** The share of the width, from the left, in which the upper picture shows. */
  split(percent) {
    this.element.style.setProperty("--split", `${percent}%`);
  }
}
