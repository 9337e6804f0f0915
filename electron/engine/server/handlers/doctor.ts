import type { Examination } from '../../../protocol/machine.ts';
import type { Params } from '../../../protocol/methods.ts';
import { examine } from '../../doctor/examine.ts';
import { fine } from '../../doctor/finding.ts';
import { sizeIn } from '../../sandbox/size.ts';
import type { Connection } from '../rpc/connection.ts';
import type { Engine } from '../engine.ts';

export function runDoctor(params: Params<'doctor/run'>, engine: Engine, { caller }: Connection): Promise<Examination> {
  const testing = !params.selfTest ? 'none' : params.recheck ? 'all' : 'untested';
  return examine(
    {
      home: engine.settings.home,
      cache: engine.settings.cache,
      sandboxMb: sizeIn(engine.db).memoryMb,
      engine: fine(`It answers, as process ${process.pid}.`),
      diagnoseSandbox: () => engine.isolations.diagnose(params.recheck ?? false, testing),
      checkSecrets: () => engine.secrets.check(),
    },
    params.report ? caller : null,
  );
}
