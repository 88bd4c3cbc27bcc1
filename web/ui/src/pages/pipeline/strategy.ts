import type { Task } from '../../api/types';

/** A task that did not succeed is recorded as unchanged until it has chosen how to work. That is not a finding. */
export const strategyOf = ({ strategy, status }: Task) =>
  strategy === 'unchanged' && status !== 'succeeded' ? undefined : strategy;
