import type { MethodName, Params, Result } from '../../../protocol/methods.ts';
import type { Connection } from '../rpc/connection.ts';
import type { Engine } from '../engine.ts';

/** A method whose result is empty need return nothing. */
type Answer<M extends MethodName> = Result<M> extends Record<string, never> ? unknown : Result<M> | Promise<Result<M>>;
/** What answers the methods of one table. */
export type Handlers<Table> = {
  [M in keyof Table & MethodName]: (params: Params<M>, engine: Engine, connection: Connection) => Answer<M>;
};
