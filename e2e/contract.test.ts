import { describeContract } from './support/contract.ts';

describeContract({
  title: 'the fence',
  isolation: 'fence',
  mechanism: /bubblewrap.*seccomp/,
  told: 'a fenced part of',
});
describeContract({ title: 'full access', isolation: 'none', mechanism: /no isolation/, told: 'with no isolation' });
