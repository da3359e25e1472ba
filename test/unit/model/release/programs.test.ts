import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { tool } from '../../../../lab/paths.js';
import { containerdVersionIn, kubernetesVersionIn, programFault } from '../../../../model/release/programs.js';
import { run } from '../../../support/commands.js';

describe("a program's own bytes", () => {
  it('give the version that a real kubelet reports', async () => {
    const { stdout } = await run(tool('kubelet'), ['--version']);
    assert.equal(`Kubernetes ${kubernetesVersionIn(readFileSync(tool('kubelet')))}\n`, stdout);
  });

  it('give no Kubernetes version that is in doubt', () => {
    const versionIn = (text: string) => kubernetesVersionIn(Buffer.from(text));
    assert.equal(versionIn('v1.2.3\0@v1.35.0-rc.1+ab\0\0\0other\0v1.35.0-rc.1+ab\0'), 'v1.35.0-rc.1+ab');
    assert.equal(versionIn('\0v1.2.3\0'), undefined);
    assert.equal(versionIn('dep\ta\tv1.2.3\th1\ndep\tb\tv1.2.3\th1\n'), undefined);
    assert.equal(versionIn('v1.2.3\0v1.2.3\0v1.34.3\0v1.34.3\0'), undefined);
  });

  it("give containerd's version only from the linker's flags", () => {
    const linked = (flags: string) => containerdVersionIn(Buffer.from(`\nbuild\t-ldflags="-X ${flags} -s -w "\n`));
    assert.equal(linked('github.com/containerd/containerd/version.Version=v1.7.27'), 'v1.7.27');
    assert.equal(linked('a.b=c -X github.com/containerd/containerd/v2/version.Version=2.1.0-rc.1'), '2.1.0-rc.1');
    assert.equal(linked('github.com/containerd/containerd/version.Version=0a1b2c3'), undefined);
    assert.equal(linked('github.com/other/version.Version=v1.0.0'), undefined);
  });

  it('show that it was cut short', () => {
    // A PE header at 128, 240 bytes of optional header, and one section of 512 bytes at 512.
    const whole = Buffer.alloc(1024);
    whole.write('MZ');
    whole.writeUInt32LE(128, 0x3c);
    whole.write('PE', 128);
    whole.writeUInt16LE(1, 134);
    whole.writeUInt16LE(240, 148);
    whole.writeUInt32LE(512, 408);
    whole.writeUInt32LE(512, 412);
    assert.equal(programFault(whole), undefined);
    for (const size of [140, 400, 1023]) assert.equal(programFault(whole.subarray(0, size)), 'is cut short');
  });
});
