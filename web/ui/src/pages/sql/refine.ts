import type { Result, Statement } from '../../api/types';
import { asSubquery, ident, literal } from '../../data/sqlText';
import { textOf } from '../../data/values';
import type { Sort } from '../../grid/DataGrid';

export interface Condition {
  column: number;
  test: 'is' | 'is not' | 'contains';
  value: unknown;
}

/** A sort and filters chosen in the grid. They apply to the whole query, not only to the rows that were fetched. */
export interface Refinement {
  sort?: Sort;
  conditions: Condition[];
}

export const unrefined: Refinement = { conditions: [] };

/** Columns go by their places, since two may share a name. */
export const placeName = (column: number) => `_${column + 1}`;

function conditionSql({ column, test, value }: Condition): string {
  const [name, text] = [placeName(column), literal(textOf(value))];
  if (test === 'contains') return `contains(lower(${name}::varchar), lower(${text}))`;
  if (value === null) return `${name} ${test} null`;
  return test === 'is' ? `${name} = ${text}` : `${name} is distinct from ${text}`;
}

/** A statement as a relation whose columns go by their places, or undefined if it cannot be one. */
export function relationOf(sql: string, columns: Result['columns']): string | undefined {
  const subquery = asSubquery(sql);
  return subquery && `${subquery} as result(${columns.map((_, i) => placeName(i)).join(', ')})`;
}

export function refine(statement: Statement, columns: Result['columns'], { sort, conditions }: Refinement): Statement {
  const relation = relationOf(statement.sql, columns);
  if (!relation || (!sort && conditions.length === 0)) return statement;
  const clauses = [
    `select ${columns.map((name, i) => `${placeName(i)} as ${ident(name)}`).join(', ')}`,
    `from ${relation}`,
    conditions.length > 0 && `where ${conditions.map(conditionSql).join(' and ')}`,
    sort && `order by ${sort.column + 1}${sort.descending ? ' desc' : ''}`,
  ];
  return { ...statement, sql: clauses.filter(Boolean).join('\n') };
}
