import { createReadStream } from 'node:fs';
import { connect, createServer, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import ssh2 from 'ssh2';
import { extract } from 'tar-stream';

// Answers on the link as a booted guest does, without a VM. It takes the arguments of QEMU or vfkit, reads its host key
// from the seed that they name, lets anyone log in, and reports success for every command without running it.

const findArgument = (pattern) => pattern.exec(process.argv.join('\n'))?.[1];

let hostKey = '';
for await (const entry of createReadStream(findArgument(/=([^=\n]*seed\.tar)/)).pipe(extract())) {
  const content = await text(entry);
  if (entry.header.name === 'host_key') hostKey = content;
}

const sshd = new ssh2.Server({ hostKeys: [hostKey] }, (client) => {
  client.on('error', () => {}).on('close', () => process.exit(0));
  client.on('authentication', (login) => login.accept());
  client.on('session', (acceptSession) =>
    acceptSession().on('exec', (accept) => {
      const channel = accept().resume();
      channel.exit(0);
      channel.end();
    }),
  );
});

function serve(link) {
  link.write('guesthouse link\n');
  sshd.injectSocket(link);
}

const vsock = findArgument(/socketURL=([^,]+)/);
const port = findArgument(/id=link,host=127\.0\.0\.1,port=(\d+)/);
if (vsock) createServer().once('connection', serve).listen(vsock);
else serve(port ? connect(Number(port), '127.0.0.1') : new Socket({ fd: 3 }));
