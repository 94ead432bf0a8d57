// Swaps the chosen view's data into the figures that figures.py built.
const { sections, pool, levels } = JSON.parse(document.getElementById("payload").textContent);
const ARRAYS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

async function unpack(position) {
  const [kind, text] = pool[position];
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const raw = new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
  return kind === "json" ? raw.json() : new ARRAYS[kind](await raw.arrayBuffer());
}

async function unpackAll(positions) {
  const entries = Object.entries(positions).map(async ([name, at]) => [name, await unpack(at)]);
  return Object.fromEntries(await Promise.all(entries));
}

async function unpackView(position) {
  const view = await unpack(position);
  for (const panel of view.panels) {
    panel.marks = await Promise.all(panel.marks.map(unpackAll));
    if (panel.palette !== null) panel.palette = await unpack(panel.palette);
  }
  if (view.film) view.film = await unpackAll(view.film);
  return view;
}

function named(name) {
  return Bokeh.documents.map((doc) => doc.get_model_by_name(name)).find(Boolean);
}

function setRange(range, [start, end]) {
  range.setv({ start, end, reset_start: start, reset_end: end });
}

async function start(section) {
  const root = document.getElementById(section.name);
  const selects = [...root.querySelectorAll("select")];
  const slider = root.querySelector("input");
  const cells = section.raster && (await unpack(section.raster.cells));
  await Promise.all(section.figures.map((item, i) => Bokeh.embed.embed_item(item, `${section.name}-${i}`)));
  const model = (...path) => named([section.name, ...path].join("/"));
  let view;

  function decode(stored, [low, high]) {
    const value = (level) => (level < levels ? low + ((high - low) * level) / (levels - 1) : NaN);
    if (!cells) return Float32Array.from(stored, value);
    const { ndarray } = Bokeh.require("core/util/ndarray");
    const pixels = new Float32Array(cells.length).map((_, i) => value(stored[cells[i]]));
    return [ndarray(pixels, { dtype: "float32", shape: section.raster.shape })];
  }

  function setMark(i, j, changes = {}) {
    const data = { ...view.panels[i].marks[j], ...changes };
    if (data.values instanceof Uint8Array) data.values = decode(data.values, view.panels[i].limits);
    model(i, j).data = data;
  }

  function showFrame() {
    const { frames, names, times } = view.film;
    const step = slider.valueAsNumber;
    const size = frames.length / names.length;
    setMark(0, 0, { values: frames.subarray(step * size, (step + 1) * size) });
    setMark(2, view.panels[2].marks.length - 1, { x: [times[step], times[step]] });
    model(0).title.text = root.querySelector("output").textContent = names[step];
  }

  const chosen = () => selects.reduce((at, select) => at * select.length + select.selectedIndex, 0);

  async function showView() {
    const index = chosen();
    const unpacked = await unpackView(section.views[index]);
    if (index !== chosen()) return;
    if (slider && !view) slider.value = unpacked.film.peak;
    view = unpacked;
    root.querySelector(".subject").textContent = view.subject;
    root.querySelector(".facts").textContent = view.facts;
    view.panels.forEach((panel, i) => {
      const figure = model(i);
      figure.title.text = panel.title;
      setRange(figure.x_range, panel.x);
      setRange(figure.y_range, panel.y);
      if (panel.palette) {
        const [low, high] = panel.limits;
        model(i, "bar").color_mapper.setv({ palette: panel.palette, low, high });
        model(i, "bar").title = panel.label;
      } else {
        figure.left[0].axis_label = panel.label;
      }
      panel.legend.forEach((value, j) => (model(i, "legend").items[j].label = { value }));
      panel.marks.forEach((_, j) => setMark(i, j));
    });
    if (slider) showFrame();
    root.dataset.view = index;
  }

  await showView();
  selects.forEach((select) => select.addEventListener("change", showView));
  slider?.addEventListener("input", showFrame);
}

sections.forEach(start);
