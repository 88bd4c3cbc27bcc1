import type { PointerEvent } from 'react';

/** Follows a drag that has just begun, reporting how far it has come along an axis. */
export function drag(
  start: PointerEvent<HTMLElement>,
  axis: 'clientX' | 'clientY',
  onMove: (distance: number) => void,
) {
  const handle: HTMLElement = start.currentTarget;
  const ended = new AbortController();
  start.preventDefault();
  handle.setPointerCapture(start.pointerId);
  handle.addEventListener('pointermove', (event) => onMove(event[axis] - start[axis]), { signal: ended.signal });
  handle.addEventListener('lostpointercapture', () => ended.abort(), { signal: ended.signal });
}

interface Props {
  label: string;
  orientation: 'horizontal' | 'vertical';
  /** Of the pane before it, in pixels. */
  size: number;
  min: number;
  max: number;
  onResize: (size: number) => void;
}

export function Splitter({ label, orientation, size, min, max, onResize }: Props) {
  const move = (distance: number) => onResize(Math.min(Math.max(size + distance, min), max));
  return (
    <div
      className="splitter"
      role="separator"
      tabIndex={0}
      aria-label={label}
      aria-orientation={orientation}
      aria-valuenow={size}
      aria-valuemin={min}
      aria-valuemax={max}
      onPointerDown={(event) => drag(event, orientation === 'vertical' ? 'clientX' : 'clientY', move)}
      onKeyDown={(event) => move({ ArrowLeft: -20, ArrowUp: -20, ArrowRight: 20, ArrowDown: 20 }[event.key] ?? 0)}
    />
  );
}
