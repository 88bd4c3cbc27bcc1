// A module of its own, so that the formatter is fetched when first used, and with only this dialect.
import { duckdb, formatDialect } from 'sql-formatter';

export const layOut = (sql: string) =>
  formatDialect(sql, { dialect: duckdb, paramTypes: { named: ['$'], numbered: ['$'] } });
