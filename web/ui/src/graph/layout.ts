import { Graph, layout } from '@dagrejs/dagre';

export interface Box {
  id: string;
  width: number;
  height: number;
}

export interface Corner {
  x: number;
  y: number;
}

/** Places boxes from left to right along their links, and returns each one's top left corner. */
export function layOut(boxes: Box[], links: [from: string, to: string][]): Map<string, Corner> {
  const graph = new Graph<object, Omit<Box, 'id'> & Partial<Corner>, object>();
  graph.setGraph({ rankdir: 'LR', nodesep: 12, edgesep: 2, ranksep: 30 });
  boxes.forEach(({ id, width, height }) => graph.setNode(id, { width, height }));
  links.forEach(([from, to]) => graph.setEdge(from, to, {}));
  layout(graph);
  return new Map(
    boxes.map(({ id, width, height }) => {
      const { x = 0, y = 0 } = graph.node(id);
      return [id, { x: x - width / 2, y: y - height / 2 }];
    }),
  );
}
