import { ChevronDown, type LucideIcon, Search, X } from 'lucide-react';
import type { ComponentProps, ReactNode } from 'react';

export const classes = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(' ');

/** What the keyboard calls the key that goes with shortcuts. */
export const mod = /Mac|iPhone|iPad/.test(navigator.userAgent) ? '⌘' : 'Ctrl';

export interface ButtonProps extends ComponentProps<'button'> {
  icon?: LucideIcon;
  variant?: 'primary' | 'quiet' | 'warning';
  /** The name of a button that shows only its icon. */
  label?: string;
}

export function Button({ icon: Icon, variant, label, children, className, ...rest }: ButtonProps) {
  const look = classes('button', variant ?? (!children && 'quiet'), !children && 'icon', className);
  return (
    <button type="button" className={look} aria-label={label} title={label} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

interface ChoiceProps<T> {
  label: string;
  value: T;
  options: readonly { value: T; label: string; icon?: LucideIcon }[];
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <div className="segmented" role="group" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <button
          key={option.value}
          type="button"
          aria-pressed={option.value === value}
          onClick={() => onChange(option.value)}
        >
          {Icon && <Icon />}
          {option.label}
        </button>
      ))}
    </div>
  );
}

export function Select<T extends string | number>({ label, value, options, onChange }: ChoiceProps<T>) {
  return (
    <span className="select">
      <select
        className="input"
        aria-label={label}
        title={label}
        value={value}
        onChange={(event) => onChange(options[event.target.selectedIndex]?.value ?? value)}
      >
        {options.map((option) => (
          <option key={option.value} value={option.value}>
            {option.label}
          </option>
        ))}
      </select>
      <ChevronDown />
    </span>
  );
}

export function SearchBox({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (text: string) => void;
}) {
  return (
    <span className="search">
      <Search />
      <input
        className="input"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </span>
  );
}

export function Field({ label, ...rest }: { label: string } & ComponentProps<'input'>) {
  return (
    <label className="field">
      {label}
      <input className="input" {...rest} />
    </label>
  );
}

interface ChipProps {
  /** What removing it removes. */
  label: string;
  excluding?: boolean;
  onRemove: () => void;
  children: ReactNode;
}

export function Chip({ label, excluding, onRemove, children }: ChipProps) {
  return (
    <span className={classes('chip', excluding && 'excluding')}>
      {children}
      <button type="button" className="remove" aria-label={`Remove ${label}`} onClick={onRemove}>
        <X />
      </button>
    </span>
  );
}
