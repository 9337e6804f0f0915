import type { MethodName, Params, Result } from '../../../protocol/methods.ts';
import type { Engine } from '../engine.ts';
import type { Connection, Connections } from '../rpc/connection.ts';

export type HandlerServices = Engine & { connections: Connections };

/** A method whose result is empty need return nothing. */
type Answer<M extends MethodName> = Result<M> extends Record<string, never> ? unknown : Result<M> | Promise<Result<M>>;

/** The handlers of some methods. They see only the services that `Uses` names. */
export type Handlers<Methods extends MethodName, Uses extends keyof HandlerServices> = {
  [M in Methods]: (params: Params<M>, services: Pick<HandlerServices, Uses>, connection: Connection) => Answer<M>;
};

/** All methods that begin with one of these resources, such as `rule` for `rule/add` and `rule/list`. */
export type MethodsOf<Resource extends string> = Extract<MethodName, `${Resource}/${string}`>;
