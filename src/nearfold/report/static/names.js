// Names on a map, which keep out of each other's way.
"use strict";

const SIDES = [[0, 1], [1, 0], [-1, 0], [0, -1], [0.8, 0.8], [-0.8, 0.8], [0.8, -0.8], [-0.8, -0.8]];
// How much further than usual a name may go from its point, in pixels. A line then leads to it.
const REACHES = [0, 14, 30, 48];
const ruler = element("canvas", {}).getContext("2d");

/**
 * Annotations for `places` ({text, x, y}, and z in three dimensions), each on the nearest free side
 * of its point. The first have first choice. One with no room is left out, until a zoom makes some.
 */
function placeNames(places, view, gap, { weight = 400, ...style } = {}) {
  const size = view.size[0] < 500 ? 10.5 : 12, height = size + 5;
  ruler.font = `${weight} ${size}px ${FONT}`;
  const spots = places.map(({ x, y, z }) => [...view.toPixels(x, y, z), 7, 7]), boxes = [...spots];
  const overlap = (a, b) => [0, 1].every((at) => Math.abs(a[at] - b[at]) < (a[at + 2] + b[at + 2]) / 2);
  const isInside = (box) => view.size.every((length, at) => Math.abs(box[at] - length / 2) + box[at + 2] / 2 <= length / 2 + 4);
  return places.flatMap(({ text, ...point }, at) => {
    const name = clipped(text, 24), width = ruler.measureText(name).width + 6, [x, y] = spots[at];
    for (const reach of text && isInside(spots[at]) ? REACHES : []) {
      const box = SIDES
        .map(([right, up]) => [x + right * (gap + reach + width / 2), y + up * (gap + reach + height / 2), width, height])
        .find((each) => isInside(each) && !boxes.some((other) => other !== spots[at] && overlap(each, other)));
      if (!box) continue;
      boxes.push(box);
      const [right, up] = [box[0] - x, box[1] - y];
      const lead = reach ? { ax: right, ay: -up, arrowhead: 0, arrowwidth: 0.7, arrowcolor: SOFT } : { xshift: right, yshift: up, showarrow: false };
      return { text: name, ...point, ...lead, font: { size, weight }, borderpad: 0, ...style };
    }
    return [];
  });
}
