// The tour: its pages, the steps between panoramas, and the address that names a view. TOUR is in facts.js.
// A heading is the viewer's yaw: radians clockwise from the building's +Y.
"use strict";

const SPOT = 0.4; // metres across
const SPOT_MARGIN = 85; // pixels; a spot that lies below the view is held this far above its foot
const AHEAD = 0.7; // radians to either side in which a step is looked for
const START_PITCH = -0.12;
const SAYS = { furnished: "As photographed", compare: "Left: as photographed. Right: digitally emptied" };

const $ = selector => document.querySelector(selector);
const all = selector => [...document.querySelectorAll(selector)];
const state = { number: null, layer: "empty", shown: false, turn: 0 };
const plan = new Plan($("#plan"), go);
let look, model;

const nameOf = number => TOUR.rooms[TOUR.views[number].room]?.name ?? `View ${number + 1}`;
const apart = (a, b) => Math.abs(Math.atan2(Math.sin(a - b), Math.cos(a - b)));

/** The steps from here, each with the direction and the distance of its spot. */
function steps() {
  const { eye, steps } = TOUR.views[state.number];
  return steps.map(({ to, spot }) => {
    const [x, y, z] = spot.map((value, axis) => value - eye[axis]);
    return { to, yaw: Math.atan2(x, y), pitch: Math.atan2(z, Math.hypot(x, y)), distance: Math.hypot(x, y, z) };
  });
}

/** Without a `position`, the heading is kept. */
async function go(number, position, zoom) {
  const view = TOUR.views[number], turn = ++state.turn, moved = state.number !== null && state.number !== number;
  Object.assign(state, { number, shown: false });
  $("#look").ariaBusy = "true";
  if ($("#spots").contains(document.activeElement)) $("#look").focus();
  $("#spots").replaceChildren();
  $("#place").value = view.room === null ? `view ${number}` : `room ${view.room}`;
  $("#storey").value = view.storey;
  plan.draw(view);
  const picture = layer => ({ stem: `views/${number}-${layer}`, levels: layer === "changes" ? null : view.levels });
  const comparing = state.layer === "compare";
  const fade = moved && !position && !matchMedia("(prefers-reduced-motion)").matches;
  const transition = fade && { speed: 350, rotation: false, effect: "fade" };
  const options = { sphereCorrection: view.turn, position, zoom, transition };
  await look.show(picture(comparing ? "empty" : state.layer), comparing ? picture("furnished") : null, options);
  if (turn !== state.turn) return;
  $("#spots").replaceChildren(...steps().map(spotButton));
  $("#disclosure").textContent = SAYS[state.layer] ?? "Digitally emptied";
  $("#look").ariaBusy = "false";
  state.shown = true;
  placeSpots();
  writeAddress();
}

const enter = ([number, yaw]) => go(number, { yaw, pitch: START_PITCH });

function spotButton({ to }) {
  const button = Object.assign(document.createElement("button"), { ariaLabel: `Go to ${nameOf(to)}` });
  button.dataset.to = to;
  button.onclick = () => go(to);
  const { room } = TOUR.views[to];
  if (room !== null && room !== TOUR.views[state.number].room) {
    button.appendChild(document.createElement("span")).textContent = nameOf(to);
  }
  return button;
}

function placeSpots() {
  if (!state.shown) return;
  const { viewer } = look, { width, height } = viewer.getSize(), { yaw, pitch } = viewer.getPosition();
  const half = (viewer.state.vFov * Math.PI) / 360, focal = height / 2 / Math.tan(half);
  plan.face(yaw);
  steps().forEach((step, n) => {
    const button = $("#spots").children[n];
    // The nearest steps lie below a level view, so they are raised into it.
    const lowest = Math.atan(Math.tan(pitch - Math.atan((height / 2 - SPOT_MARGIN) / focal)) * Math.cos(step.yaw - yaw));
    const drawn = { yaw: step.yaw, pitch: pitch < 0.2 && pitch > -0.6 ? Math.max(step.pitch, lowest) : step.pitch };
    button.hidden = !viewer.dataHelper.isPointVisible(drawn);
    if (button.hidden) return;
    const { x, y } = viewer.dataHelper.sphericalCoordsToViewerCoords(drawn);
    const size = Math.max(30, Math.min((SPOT * focal) / step.distance, width / 5, 110));
    const squashed = size * Math.max(0.35, Math.abs(Math.sin(drawn.pitch)));
    button.style.cssText = `left: ${x}px; top: ${y}px; --width: ${size}px; --height: ${squashed}px`;
  });
}

function stepToward(yaw) {
  const near = steps().filter(step => apart(step.yaw, yaw) < AHEAD);
  if (state.shown && near.length) go(near.sort((a, b) => apart(a.yaw, yaw) - apart(b.yaw, yaw))[0].to);
}

function writeAddress() {
  if (!state.shown) return;
  const { yaw, pitch } = look.viewer.getPosition(), degrees = angle => Math.round((angle * 1800) / Math.PI) / 10;
  const zoom = Math.round(look.viewer.getZoomLevel());
  history.replaceState(null, "", `#view=${state.number + 1}&heading=${degrees(yaw)}&pitch=${degrees(pitch)}&zoom=${zoom}`);
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const value = (name, unit = 1) => (Number.isFinite(parseFloat(given.get(name))) ? parseFloat(given.get(name)) * unit : undefined);
  const number = value("view") - 1, degree = Math.PI / 180;
  if (!TOUR.views[number]) return enter(TOUR.start);
  const position = { yaw: value("heading", degree) ?? TOUR.views[number].heading, pitch: value("pitch", degree) ?? START_PITCH };
  return go(number, position, value("zoom"));
}

function press(kind, value) {
  for (const button of all(`[data-${kind}]`)) button.ariaPressed = button.dataset[kind] === value;
}

function showPage(name) {
  press("page", name);
  // The tour stays laid out behind the others, since its viewer needs a size.
  Object.assign($("#tour"), { inert: name !== "tour" }).style.opacity = Number(name === "tour");
  for (const id of ["model", "downloads"]) $(`#${id}`).hidden = id !== name;
  if (name === "downloads") for (const image of all("[data-src]")) Object.assign(image, { loading: "lazy", src: image.dataset.src });
  if (name !== "model") return;
  model ??= new Model($("#model canvas"), $("#tape"), $("#length"));
  model.show(($("#cut").value = TOUR.views[state.number].storey));
}

function showLayer(layer) {
  press("layer", (state.layer = layer));
  $("#split").hidden = layer !== "compare";
  $("#key").hidden = layer !== "changes";
  $("#look").classList.toggle("comparing", layer === "compare");
  go(state.number);
}

function showPlan(shown) {
  $("#toggle-plan").ariaPressed = shown;
  $("#plan").toggleAttribute("hidden", !shown);
}

function fillLists() {
  TOUR.storeys.forEach((storey, number) => {
    const group = Object.assign(document.createElement("optgroup"), { label: storey.name });
    TOUR.rooms.forEach((room, n) => room.storey === number && room.entry && group.append(new Option(room.name, `room ${n}`)));
    TOUR.views.forEach((view, n) => view.storey === number && view.room === null && group.append(new Option(nameOf(n), `view ${n}`)));
    $("#cut").append(new Option(storey.name, number));
    if (!storey.entry) return;
    $("#place").append(group);
    $("#storey").append(new Option(storey.name, number));
  });
  for (const list of [$("#storey"), $("#cut")]) list.hidden = list.length < 2;
}

function start() {
  fillLists();
  for (const button of all("[data-page]")) button.onclick = () => showPage(button.dataset.page);
  for (const button of all("[data-layer]")) {
    button.onclick = () => showLayer(button.dataset.layer);
    button.hidden &&= !TOUR.originals;
  }
  $("#toggle-plan").hidden = !TOUR.rooms.length;
  $("#toggle-plan").onclick = () => showPlan($("#plan").hasAttribute("hidden"));
  showPlan(TOUR.rooms.length > 0 && innerWidth > 700);
  $("#place").onchange = ({ target }) => {
    const [kind, number] = target.value.split(" ");
    enter(kind === "room" ? TOUR.rooms[number].entry : [Number(number), TOUR.views[number].heading]);
  };
  $("#storey").onchange = ({ target }) => enter(TOUR.storeys[target.value].entry);
  $("#cut").onchange = ({ target }) => model.show(target.value);
  $("#split").oninput = ({ target }) => look.split(target.value);
  $("#share").onclick = async ({ target }) => {
    writeAddress();
    try {
      await navigator.clipboard.writeText(location.href);
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = "Copy link"), 1500);
    } catch {
      prompt("The link to this view", location.href); // a page without HTTPS has no clipboard
    }
  };

  look = new Look($("#look"));
  let resting;
  look.viewer.addEventListener("render", () => {
    placeSpots();
    clearTimeout(resting);
    resting = setTimeout(writeAddress, 400);
  });
  look.viewer.addEventListener("click", ({ data }) => !data.rightclick && data.pitch < -0.15 && stepToward(data.yaw));
  $("#look").addEventListener("pointerdown", () => $("#look").focus());
  $("#look").addEventListener("keydown", ({ key }) => {
    const turn = { Enter: 0, w: 0, s: Math.PI }[key];
    if (turn !== undefined) stepToward(look.viewer.getPosition().yaw + turn);
  });
  addEventListener("hashchange", readAddress);
  readAddress();
  $("#look").focus({ focusVisible: false });
}

start();
