// Open whatever has `data-look` in perspective: [picture, x, y, radius], the last three as shares of its width.
"use strict";
{
  const dialog = document.querySelector("dialog"), element = dialog.querySelector(".look");
  let look;
  dialog.querySelector("input").oninput = ({ target }) => look.split(target.value);
  addEventListener("click", async event => {
    const opener = event.target.closest("[data-look]");
    if (!opener) return;
    event.preventDefault();
    const [name, x, y, radius] = JSON.parse(opener.dataset.look), round = 2 * Math.PI;
    dialog.querySelector("p").textContent = opener.closest("figure").querySelector("figcaption").firstChild.textContent;
    dialog.showModal();
    element.ariaBusy = "true";
    look ??= new Look(element);
    const zoom = look.viewer.dataHelper.fovToZoomLevel(Math.min(Math.max(3 * 360 * radius, 45), 90));
    const picture = when => ({ stem: `previews/${encodeURIComponent(name)}.${when}` });
    const position = { yaw: (x - 0.5) * round, pitch: (0.25 - y) * round };
    await look.show(picture("after"), picture("before"), { position, zoom });
    element.ariaBusy = "false";
  });
}
