import './grid.css';

interface Props {
  label: string;
  columns: string[];
  rows: (string | null)[][];
  /** The first column is - for an old row, and + for a new one. */
  isDiff?: boolean;
}

/** A few sample rows, which the server has already spelt out. */
export function TextTable({ label, columns, rows, isDiff }: Props) {
  /** A row that replaces the one before it, in a cell where the two differ. */
  const isChanged = (row: number, column: number) => {
    const [before, after] = rows[row]?.[0] === '+' ? [rows[row - 1], rows[row]] : [rows[row], rows[row + 1]];
    return column > 0 && before?.[0] === '-' && after?.[0] === '+' && before[column] !== after[column];
  };
  return (
    <div className="text-table" tabIndex={0} role="group" aria-label={label}>
      <table className="table">
        <thead>
          <tr>
            {columns.map((name, i) => (
              <th key={i} scope="col">
                {isDiff && i === 0 ? <span className="unseen">Change</span> : name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody className="mono">
          {rows.map((row, i) => (
            <tr key={i} data-tone={isDiff ? (row[0] === '+' ? 'good' : 'bad') : undefined}>
              {row.map((cell, j) => (
                <td key={j} className={cell === null ? 'null' : isDiff && isChanged(i, j) ? 'changed' : undefined}>
                  {cell ?? 'NULL'}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
