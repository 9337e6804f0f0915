import type { Handlers, MethodsOf } from './handler.ts';

export const autostartHandlers: Handlers<MethodsOf<'autostart'>, 'autostart' | 'supervisors'> = {
  'autostart/read': async (_params, { autostart, supervisors }) => ({
    ...(await autostart.read()),
    supervised: supervisors.isSupervised,
  }),
  'autostart/set': async ({ on, variables }, services, connection) => {
    const { autostart, supervisors } = services;
    if (on) {
      await autostart.turnOn(variables);
      await supervisors.startLoginService();
    } else {
      await autostart.turnOff();
      supervisors.dismissLoginService();
    }
    return autostartHandlers['autostart/read']({}, services, connection);
  },
};
