import { expect, test } from 'vitest';
import { VENDOR_AGENT_NAMES, VENDOR_AGENTS } from '../../../../protocol/agents.ts';
import stored from './pins.json' with { type: 'json' };
import { getPins } from './pins.ts';

test('exactly the vendor agents are pinned, with no address', () => {
  expect(Object.keys(stored)).toEqual(VENDOR_AGENT_NAMES);
  expect(JSON.stringify(stored)).not.toContain('://');
});

test.each(VENDOR_AGENT_NAMES)('the pins of %s match VENDOR_AGENTS. If not, run scripts/pin-agents.ts', (agent) => {
  const { package: name, version } = VENDOR_AGENTS[agent];
  for (const [arch, cpu] of Object.entries({ amd64: 'x64', arm64: 'arm64' })) {
    const { packages, links } = getPins(agent, arch);
    expect(packages).toContainEqual(expect.objectContaining({ folder: name, name, version }));
    for (const { bytes, integrity } of packages) expect(`${bytes} ${integrity}`).toMatch(/^[1-9]\d+ sha512-\S{86}==$/);
    const native = packages.map(({ folder }) => folder).filter((folder) => /linux|darwin|win32|windows/.test(folder));
    expect(native).toEqual([expect.stringMatching(new RegExp(`linux-${cpu}(-baseline)?$`))]);
    expect(Object.values(links).some((program) => program.startsWith(`${name}/`))).toBe(true);
  }
});

test('opencode starts the build that needs no AVX2', () => {
  expect(getPins('opencode', 'amd64').links['opencode-ai/bin/opencode.exe']).toBe(
    'opencode-linux-x64-baseline/bin/opencode',
  );
});
