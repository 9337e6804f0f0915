import { type Backend, describeContract } from './support/contract.ts';

const BACKENDS: Backend[] = [
  { title: 'the fence', isolation: 'fence', mechanism: /bubblewrap.*seccomp/, told: 'a fenced part of' },
  { title: 'full access', isolation: 'none', mechanism: /no isolation/, told: 'with no isolation' },
  { title: 'QEMU', isolation: 'vm', mechanism: /^QEMU/, told: 'a Debian virtual machine' },
];

for (const backend of BACKENDS) describeContract(backend);
