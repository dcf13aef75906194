// A scatter chart with intervals, drawn by Chart.js in the page's colours.

import { fill, h } from './dom.js';
import { failure } from './widgets.js';

/** @import { Chart, ChartConfiguration, Plugin } from 'chart.js' */
/** @typedef {{ x: number, y: number, low: number, high: number, label: string, colour: string }} Point */
/** @typedef {{ title: string, format: (value: number) => string }} Axis */

/** Of `dist/chart.umd.js` in Chart.js 4.5.1, as its makers publish it. */
const INTEGRITY = 'sha384-hfkuqrKeWFmnTMWN31VWyoe8xgdTADD11kgxmdpx2uyE6j5Az5uZq6u6AKYYmAOw';
/** More names and intervals than this would hide each other. */
const MOST_ANNOTATED = 12;
const LINE = 14;
const RADIUS = 7;

/** @type {Promise<typeof Chart> | undefined} */
let library;

/** A page that will have charts can start this while it waits for its data. */
export function load() {
  return (library ??= new Promise((resolve, reject) => {
    // Where the browser has trusted types, a script's address must come from the one policy that is allowed.
    const source = { createScriptURL: () => '/vendor/chart.js' };
    const policy = Reflect.get(window, 'trustedTypes')?.createPolicy('chart', source) ?? source;
    const script = h('script', { integrity: INTEGRITY });
    script.src = policy.createScriptURL('');
    script.addEventListener('load', () => resolve(Reflect.get(window, 'Chart')));
    script.addEventListener('error', () => reject(new Error('The chart library did not load; reload the page.')));
    document.head.append(script);
  }));
}

/**
 * A canvas knows nothing of custom properties, so an element works each colour out.
 * @returns {(name: string) => string}
 */
function colours() {
  const known = new Map();
  return (name) => {
    if (!known.has(name)) {
      const probe = document.body.appendChild(h('span'));
      probe.style.color = `var(--${name})`;
      known.set(name, getComputedStyle(probe).color);
      probe.remove();
    }
    return known.get(name);
  };
}

/**
 * Draws each point's interval, and its name where that covers no dot and no other name.
 * @param {Point[]} points
 * @param {(name: string) => string} colour
 * @returns {Plugin<'scatter'>}
 */
function annotations(points, colour) {
  return {
    id: 'annotations',
    beforeDatasetsDraw({ ctx, scales: { x: across, y: up }, chartArea }) {
      if (!across || !up) return;
      const annotated = points.slice(0, MOST_ANNOTATED);
      const taken = annotated.map((point) => {
        const x = across.getPixelForValue(point.x);
        return { left: x - RADIUS, right: x + RADIUS, y: up.getPixelForValue(point.y) };
      });
      ctx.save();
      Object.assign(ctx, { lineJoin: 'round', lineCap: 'round', textBaseline: 'middle' });
      ctx.font = `12px ${getComputedStyle(document.body).fontFamily}`;
      for (const point of annotated) {
        const [x, y] = [across.getPixelForValue(point.x), up.getPixelForValue(point.y)];
        Object.assign(ctx, {
          strokeStyle: colour(point.colour),
          fillStyle: colour('text'),
          globalAlpha: 0.4,
          lineWidth: 2,
        });
        ctx.beginPath();
        ctx.moveTo(x, up.getPixelForValue(Math.max(point.low, 0)));
        ctx.lineTo(x, up.getPixelForValue(Math.min(point.high, 100)));
        ctx.stroke();
        ctx.globalAlpha = 1;
        const { width } = ctx.measureText(point.label);
        const boxes = [0, LINE, -LINE].flatMap((shift) =>
          [x + 11, x - 11 - width].map((left) => ({ left, right: left + width, y: y + shift })),
        );
        const box = boxes.find(
          (own) =>
            own.left >= chartArea.left &&
            own.right <= chartArea.right &&
            taken.every((it) => it.right < own.left || it.left > own.right || Math.abs(it.y - own.y) >= LINE),
        );
        if (!box) continue;
        taken.push(box);
        Object.assign(ctx, { strokeStyle: colour('card'), lineWidth: 4 });
        ctx.strokeText(point.label, box.left, box.y);
        ctx.fillText(point.label, box.left, box.y);
      }
      ctx.restore();
    },
  };
}

/**
 * @param {Point[]} points
 * @param {Axis} axis
 * @param {(index: number) => void} onPick
 * @returns {ChartConfiguration<'scatter'>}
 */
function configuration(points, axis, onPick) {
  const colour = colours();
  const quiet = { grid: { color: colour('line'), tickLength: 0 }, border: { display: false } };
  const ticks = { color: colour('muted'), padding: 12, maxTicksLimit: 6 };
  const describe = (/** @type {Point | undefined} */ point) =>
    point &&
    `${point.label}: ${Math.round(point.y)}% (${Math.round(point.low)}–${Math.round(point.high)}), ${axis.format(point.x)}`;
  // Chart.js works out every option again for each dot that has a colour of its own, so dots go in sets.
  const names = [...new Set(points.map((point) => point.colour))];
  const sets = names.map((name) => ({ name, own: points.filter((point) => point.colour === name) }));
  const datasets = sets.map(({ name, own }) => ({
    data: own.map(({ x, y }) => ({ x, y })),
    backgroundColor: colour(name),
    borderColor: colour('card'),
    pointRadius: points.length > MOST_ANNOTATED ? 4 : RADIUS,
    pointHoverRadius: 9,
    clip: /** @type {false} */ (false),
  }));
  const at = (/** @type {number} */ set, /** @type {number} */ index) => sets[set]?.own[index];
  return {
    type: 'scatter',
    data: { datasets },
    plugins: [annotations(points, colour)],
    options: {
      animation: false,
      maintainAspectRatio: false,
      layout: { padding: { top: 8, right: 8 } },
      onClick(_, [hit]) {
        const point = hit && at(hit.datasetIndex, hit.index);
        if (point) onPick(points.indexOf(point));
      },
      scales: {
        x: {
          ...quiet,
          grid: { display: false },
          min: 0,
          suggestedMax: Math.max(...points.map(({ x }) => x)) * 1.15 || 1,
          title: { display: true, text: axis.title, color: colour('muted') },
          ticks: { ...ticks, callback: (value) => axis.format(Number(value)) },
        },
        y: { ...quiet, min: 0, max: 100, ticks: { ...ticks, stepSize: 25, callback: (value) => `${value}%` } },
      },
      plugins: {
        legend: { display: false },
        tooltip: {
          padding: 10,
          callbacks: { label: ({ datasetIndex, dataIndex }) => describe(at(datasetIndex, dataIndex)) },
        },
      },
    },
  };
}

/**
 * The chart is drawn once the library is here, and again when the theme changes.
 * @param {{ points: Point[], axis: Axis, onPick: (index: number) => void, signal: AbortSignal }} what
 */
export function scatter({ points, axis, onPick, signal }) {
  const label = `Score against ${axis.title.toLowerCase()}. The ranking table has the same figures.`;
  const canvas = h('canvas', { role: 'img', 'aria-label': label });
  const frame = h('div.chart', {}, canvas);
  /** @type {Chart | undefined} */
  let chart;
  const draw = async () => {
    const Library = await load();
    // After the next paint, so that the rest of the page does not wait for it.
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (signal.aborted) return;
    chart?.destroy();
    Library.defaults.font.family = getComputedStyle(document.body).fontFamily;
    chart = new Library(canvas, configuration(points, axis, onPick));
    frame.dataset.drawn = '';
  };
  const redraw = () => draw().catch((error) => fill(frame, failure(error)));
  window.addEventListener('themechange', redraw, { signal });
  signal.addEventListener('abort', () => chart?.destroy());
  redraw();
  return frame;
}
