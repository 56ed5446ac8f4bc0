// SPDX-License-Identifier: GPL-2.0-only

interface Props<T> {
  label: string;
  value: T;
  options: readonly (readonly [value: T, text: string])[];
  onChange: (value: T) => void;
}

/** A few choices side by side, of which one holds. */
export function Switch<T extends string>({ label, value, options, onChange }: Props<T>) {
  return (
    <span class="switch" role="group" aria-label={label}>
      <span class="muted">{label}</span>
      {options.map(([one, text]) => (
        <button key={one} aria-pressed={one === value} onClick={() => { onChange(one); }}>
          {text}
        </button>
      ))}
    </span>
  );
}
