import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

const binary = process.env.TARN_BINARY ?? 'tarn';

/** Runs a command in a project, and returns what it printed. */
export const tarn = (dir: string, ...args: string[]) =>
  execFileSync(binary, ['-C', dir, ...args], { encoding: 'utf8', stdio: 'pipe' }).trim();

/** Serves a project on a free port of the loopback address. */
export async function serve(dir: string) {
  const server = spawn(binary, ['-C', dir, 'serve', '--addr', '127.0.0.1:0'], { stdio: ['ignore', 'pipe', 'ignore'] });
  const exited = once(server, 'exit');
  for await (const line of createInterface(server.stdout)) {
    const stop = () => server.kill() && exited;
    return { base: line.replace('Listening on ', ''), stop };
  }
  throw new Error('tarn serve ended before it listened');
}
