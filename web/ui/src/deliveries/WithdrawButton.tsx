import { ArchiveRestore, ArchiveX } from 'lucide-react';
import { useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { api } from '../api/client';
import { useOperation } from '../api/operations';
import type { Delivery, Run } from '../api/types';
import { runHref } from '../app/links';
import { plural } from '../data/values';
import { Button } from '../design/controls';
import { FormDialog } from '../design/Dialog';
import { toast } from '../design/Toast';

function effectOf({ delivery, rows }: Delivery, restores: boolean): string {
  if (!delivery)
    return restores
      ? 'The next run tries to take it again.'
      : 'It stays where it is. Runs pass over it, and take the other files, until it changes or is restored.';
  return restores
    ? `The next run applies its ${plural(rows, 'row')} to silver again and, if the checks pass, to gold. What a later delivery has replaced stays replaced.`
    : `The next run undoes its ${plural(rows, 'row')} in silver and gold, as if it had never landed: what it added goes, and what it replaced or deleted comes back. It can be restored.`;
}

/** Withdraws a delivery or a waiting file, or restores one that is withdrawn. */
export function WithdrawButton({ delivery }: { delivery: Delivery }) {
  // What the dialog does is settled when it opens, as the list may change behind it.
  const [opened, setOpened] = useState<'Withdraw' | 'Restore'>();
  const offered = delivery.status === 'withdrawn' ? 'Restore' : 'Withdraw';
  const { source, file, delivery: number } = delivery;
  const change = useOperation(
    async (thenRun: boolean): Promise<{ data?: Run | null }> => {
      const body = { source, deliveries: [number ? `${source}:${number}` : file], waiting: !number };
      await api.POST(opened === 'Restore' ? '/api/deliveries/restore' : '/api/deliveries/withdraw', { body });
      return thenRun ? api.POST('/api/pipeline/run', { body: {} }) : { data: null };
    },
    (run) => {
      setOpened(undefined);
      if (run) navigate(runHref(run.id));
      else toast('The next run brings silver and gold in line');
    },
  );
  return (
    <>
      <Button
        icon={offered === 'Restore' ? ArchiveRestore : ArchiveX}
        aria-label={`${offered} ${file}`}
        onClick={() => {
          change.reset();
          setOpened(offered);
        }}
      >
        {offered}…
      </Button>
      {opened && (
        <FormDialog
          title={`${opened} ${file}?`}
          verb={opened}
          request={change}
          onSubmit={(field) => change.mutate(field('run') !== '')}
          onClose={() => setOpened(undefined)}
        >
          <p className="muted">{effectOf(delivery, opened === 'Restore')} This is recorded with your name.</p>
          <label className="row">
            <input type="checkbox" name="run" defaultChecked /> Run now
          </label>
        </FormDialog>
      )}
    </>
  );
}
