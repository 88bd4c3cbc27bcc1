import { Graph, layout } from '@dagrejs/dagre';

export interface Box {
  id: string;
  width: number;
  height: number;
}

/** A box with its top left corner. */
export interface Placed extends Box {
  x: number;
  y: number;
}

/** Places boxes in columns, from left to right along their links. Each is as wide as the widest in its column. */
export function layOut(boxes: Box[], links: [from: string, to: string][]): Placed[] {
  const graph = new Graph<object, Partial<Placed>, object>();
  // This ranker lines up the ends of the graph. Run backwards, it lines up the sources, and keeps each layer together.
  graph.setGraph({ rankdir: 'RL', ranker: 'longest-path', nodesep: 10, edgesep: 2, ranksep: 40 });
  boxes.forEach(({ id, width, height }) => graph.setNode(id, { width, height }));
  links.forEach(([from, to]) => graph.setEdge(to, from, {}));
  layout(graph);
  const columns = Map.groupBy(boxes, ({ id }) => graph.node(id).x ?? 0);
  return [...columns]
    .sort(([a], [b]) => a - b)
    .flatMap(([centre, column]) => {
      const width = Math.max(...column.map((box) => box.width));
      return column.map(({ id, height }) => ({
        id,
        width,
        height,
        x: centre - width / 2,
        y: (graph.node(id).y ?? 0) - height / 2,
      }));
    });
}
