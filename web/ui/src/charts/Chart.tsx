import './charts.css';

import { plural } from '../data/values';
import { deferred } from '../design/deferred';
import { Empty } from '../design/states';
import { describeCut } from './figures';
import { colourOf, countNotFinite, type Plot, type Point } from './plot';

const loadCanvas = () => import('./ChartCanvas');
const ChartCanvas = deferred(loadCanvas);

/** Fetches the charting library ahead of need, for a page that is sure to draw. */
export const preloadCharts = () => void loadCanvas();

export interface ChartProps {
  plot: Plot;
  /** Says what it shows, to those who cannot see it. */
  label: string;
  onPick?: (point: Point) => void;
}

export function Chart(props: ChartProps) {
  const { points, series, comparison, omitted, earlierOnly } = props.plot;
  if (points.length === 0) return <Empty title="Nothing to draw" />;
  const notFinite = countNotFinite(props.plot);
  return (
    <>
      {(series.length > 1 || omitted > 0 || comparison) && (
        <ul className="legend">
          {series.map((one, i) => (
            <li key={i} className="row">
              <span className="swatch" style={{ background: colourOf(one, i) }} />
              <span className="truncate">{one.name}</span>
            </li>
          ))}
          {comparison && (
            <li className="row comparison">
              <span className="swatch" />
              {comparison}
            </li>
          )}
          {omitted > 0 && <li>{describeCut({ shown: series.length, total: series.length + omitted, earlierOnly })}</li>}
        </ul>
      )}
      <div className="chart">
        <ChartCanvas {...props} />
      </div>
      {notFinite > 0 && <p className="muted small">Not drawn: {plural(notFinite, 'value')} of Infinity or NaN</p>}
    </>
  );
}
