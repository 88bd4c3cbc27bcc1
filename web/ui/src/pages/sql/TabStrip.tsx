import { Plus, Undo2, X } from 'lucide-react';
import { useState } from 'react';
import { Button } from '../../design/controls';
import { useStore } from '../../state/store';
import { closedTab, closeTab, openTab, showTab, type Tab, updateTab } from './tabs';

export function TabStrip({ open, shown }: { open: Tab[]; shown?: Tab }) {
  const closed = useStore(closedTab);
  function reopen(tab: Tab) {
    openTab(tab);
    closedTab.set(null);
  }
  return (
    <nav className="tabs" aria-label="Open queries">
      {open.map((tab) => (
        <TabHandle key={tab.id} tab={tab} isShown={tab === shown} />
      ))}
      <Button icon={Plus} label="New query" onClick={() => openTab()} />
      <span className="grow" />
      {closed && <Button icon={Undo2} label={`Reopen ${closed.name}`} onClick={() => reopen(closed)} />}
    </nav>
  );
}

function TabHandle({ tab, isShown }: { tab: Tab; isShown: boolean }) {
  const [isRenaming, setRenaming] = useState(false);
  return (
    <div className="tab">
      {isRenaming ? (
        <input
          className="input"
          aria-label="Name of the tab"
          defaultValue={tab.name}
          autoFocus
          onFocus={(event) => event.target.select()}
          onBlur={(event) => {
            updateTab(tab.id, { name: event.target.value.trim() || tab.name });
            setRenaming(false);
          }}
          onKeyDown={({ key, currentTarget }) => {
            if (key === 'Escape') currentTarget.value = tab.name;
            if (key === 'Escape' || key === 'Enter') currentTarget.blur();
          }}
        />
      ) : (
        <button
          type="button"
          className="tab-name truncate"
          title={isShown ? 'Rename' : tab.name}
          aria-current={isShown}
          onClick={() => (isShown ? setRenaming(true) : showTab(tab.id))}
        >
          {tab.name}
        </button>
      )}
      <Button icon={X} label={`Close ${tab.name}`} onClick={() => closeTab(tab, isShown)} />
    </div>
  );
}
