import { BarChart, LineChart, ScatterChart } from 'echarts/charts';
import { GridComponent, TooltipComponent } from 'echarts/components';
import { type EChartsType, init, use as register } from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import { type MouseEvent, useEffect, useRef } from 'react';
import { useStore } from '../state/store';
import { theme } from '../state/theme';
import type { ChartProps } from './Chart';
import { nearestPoint, optionOf } from './option';

register([BarChart, LineChart, ScatterChart, GridComponent, TooltipComponent, CanvasRenderer]);

export default function ChartCanvas({ plot, label, onPick }: ChartProps) {
  const host = useRef<HTMLDivElement>(null);
  const chart = useRef<EChartsType>(undefined);
  const currentTheme = useStore(theme);

  useEffect(() => {
    const created = (chart.current = init(host.current));
    const observer = new ResizeObserver(() => created.resize());
    if (host.current) observer.observe(host.current);
    return () => {
      observer.disconnect();
      created.dispose();
    };
  }, []);

  useEffect(() => chart.current?.setOption(optionOf(plot), true), [plot, currentTheme]);

  function pick({ nativeEvent }: MouseEvent) {
    const pixel = [nativeEvent.offsetX, nativeEvent.offsetY];
    if (!onPick || !chart.current?.containPixel('grid', pixel)) return;
    const [x = 0] = chart.current.convertFromPixel('grid', pixel);
    const point = plot.points[nearestPoint(plot, x)];
    if (point) onPick(point);
  }

  return (
    <div role="img" aria-label={label} onClick={pick}>
      <div ref={host} style={{ height: '100%' }} />
    </div>
  );
}
