import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { expect, test } from 'vitest';

const ROOT = resolve(import.meta.dirname, '../..');
const LAYERS = [
  'server',
  'doctor',
  'inbox',
  'schedules',
  'tasks',
  'agent',
  'folders',
  'network',
  'gate',
  'sandbox',
  'autostart',
  'store',
  'base',
];

/** Every import of every source file, as [importer, imported], by path from the root or by package name. */
const imports = ['electron', 'renderer']
  .flatMap((top) => readdirSync(join(ROOT, top), { recursive: true }).map((path) => join(top, path)))
  .filter((path) => /\.tsx?$/.test(path) && !/\.test\.|\/testing\//.test(path))
  .flatMap((path) =>
    [...readFileSync(join(ROOT, path), 'utf8').matchAll(/^(?:import|export|}) (?:[^'\n]*from )?'([^']+)'/gm)].map(
      ([, name]) => [path, name.startsWith('.') ? relative(ROOT, resolve(ROOT, dirname(path), name)) : name],
    ),
  );

const importersOf = (pattern) =>
  [...new Set(imports.filter(([, to]) => pattern.test(to)).map(([from]) => from))].sort();

test('a part of the engine imports only the parts after it, and the protocol', () => {
  const layer = (path) => (path.startsWith('electron/engine/') ? LAYERS.indexOf(path.split('/')[2]) : -1);
  const inside = imports.filter(([from, to]) => layer(from) >= 0 && /^(electron|renderer)\/(?!protocol)/.test(to));
  expect(inside.length).toBeGreaterThan(100);
  expect(inside.filter(([from, to]) => layer(to) < layer(from))).toEqual([]);
});

test.each([
  ['tasks', ['registry', 'templates', 'operations', 'task.ts', 'session', 'changes', 'processes', 'machine']],
  ['server', ['launcher.ts', 'main.ts', 'handlers', 'transports', 'rpc']],
])('a folder of %s imports only the folders after it', (part, order) => {
  const rank = (path) => (path.startsWith(`electron/engine/${part}/`) ? order.indexOf(path.split('/')[3]) : -1);
  const inside = imports.filter(([from, to]) => rank(from) >= 0 && rank(to) >= 0);
  expect(new Set(inside.map(([from]) => rank(from))).size).toBe(order.length);
  expect(inside.filter(([from, to]) => rank(to) < rank(from))).toEqual([]);
});

test('only the applier starts an apply or an undo', () => {
  expect(importersOf(/folders\/changes\/(apply|undo)\.ts$/)).toEqual(['electron/engine/tasks/changes/applier.ts']);
});

test('clients know the engine only by the protocol, and only the shell imports electron', () => {
  expect(importersOf(/^electron\/engine\//).filter((path) => !path.startsWith('electron/engine/'))).toEqual([]);
  expect(importersOf(/^electron\/(?!protocol)/).filter((path) => /^(renderer|electron\/protocol)/.test(path))).toEqual(
    [],
  );
  expect(new Set(importersOf(/^electron$/).map(dirname))).toEqual(new Set(['electron/shell']));
});

test('only the dispatcher holds the tools', () => {
  expect(importersOf(/agent\/tools\/(bash|files|search|offer-file|fetch-page|chat-tools|view-image)\.ts$/)).toEqual([
    'electron/engine/agent/tools/all.ts',
  ]);
  expect(importersOf(/agent\/tools\/mcp\/tools\.ts$/)).toEqual(['electron/engine/agent/loop/dispatcher.ts']);
  expect(importersOf(/agent\/tools\/all\.ts$/)).toEqual(['electron/engine/agent/loop/dispatcher.ts']);
});
