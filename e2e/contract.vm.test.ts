import { describeContract } from './support/contract.ts';

describeContract({ title: 'QEMU', isolation: 'vm', mechanism: /^QEMU/, told: 'a Debian virtual machine' });
