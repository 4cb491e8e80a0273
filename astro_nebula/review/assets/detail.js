// Show one object. Names from files and catalogues only ever go into textContent.

const $ = (id) => document.getElementById(id);

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function angle(arcseconds) {
  return arcseconds < 120 ? `${+arcseconds.toFixed(1)}″` : `${+(arcseconds / 60).toFixed(1)}′`;
}

function showObject(object) {
  $("id").textContent = object.id;
  $("status").textContent = $("status").dataset.status = object.match_status;
  const type = object.match_status === "known object" && object.match_type ? ` (${object.match_type})` : "";
  $("match").textContent = $("match").title =
    object.match_name && `${object.match_name}${type}, ${angle(object.match_separation)} away`;
  showView(object.view);

  const facts = [
    ["Score", object.score.toFixed(3)],
    ["Size", `${angle(object.diameter)}, ${object.kind === "point" ? "unresolved" : "resolved"}`],
    ["Seen in", `${object.n_detected} of ${object.n_covered} frame${object.n_covered > 1 ? "s" : ""}`, object.n_detected <= object.n_covered / 2],
    ["Hα + [N II] flux", object.flux],
    ["Surface brightness", object.surface_brightness],
    ["Flags", object.flags, object.flags],
    ["RA, Dec (ICRS)", `${object.ra.toFixed(5)}°, ${object.dec.toFixed(5)}°`],
    ["Frame", object.frame],
  ];
  $("facts").replaceChildren(...facts.map(([name, value, caution]) => {
    const fact = element("div");
    fact.append(element("dt", name), element("dd", value || "–", caution ? "caution" : ""));
    return fact;
  }));
}

function showView({ picture, outline, side, north, east }) {
  for (const image of $("panels").querySelectorAll("img")) {
    if (image.getAttribute("src") === picture) continue;
    // A new element, so that the last object's picture never stands under this one's name.
    image.replaceWith(Object.assign(image.cloneNode(), { src: picture }));
  }
  for (const shape of $("panels").querySelectorAll(".outline")) shape.setAttribute("points", outline);

  const length = [1800, 600, 300, 120, 60, 30, 20, 10, 5, 2, 1].find((n) => n <= side / 3) ?? side / 3;
  $("bar").setAttribute("d", `M50 945h${1000 * length / side}`);
  $("bar-length").textContent = angle(length);
  const towards = (degrees, far) => [Math.sin, (a) => -Math.cos(a)].map((f) => far * f(degrees * Math.PI / 180));
  $("compass").setAttribute("d", `M${towards(north, 75)}L0,0L${towards(east, 75)}`);
  $("north").setAttribute("transform", `translate(${towards(north, 108)})`);
  $("east").setAttribute("transform", `translate(${towards(east, 108)})`);
}
