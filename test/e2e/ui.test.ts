import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import path from 'node:path';
import { chromium } from 'playwright-core';
import { Pods } from '../../clients/kube/resources.js';
import { hostAt, MINUTES, nodeOf, runPod } from '../support/engine.js';
import { listHosts, untilServing, useLab } from '../support/lab.js';

const executablePath = (process.env.PATH ?? '')
  .split(path.delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser', 'google-chrome'].map((name) => path.join(folder, name)))
  .find((file) => existsSync(file));

const OFFLINE = [
  '--disable-background-networking',
  '--disable-quic',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

describe('the Temporal UI', function () {
  this.timeout(3 * MINUTES);
  if (!executablePath) {
    it('starts drainNode (skipped: there is no Chromium on PATH)');
    return;
  }
  const lab = useLab({ hosts: [{ containersInstalled: true }] });

  it('starts drainNode from the prefilled form, and tells each step on the timeline', async () => {
    const host = hostAt(lab, 0);
    await listHosts(lab, [host]);
    await untilServing(lab, [host]);
    await runPod(lab, host, 'web');

    const browser = await chromium.launch({ executablePath, args: OFFLINE });
    try {
      const page = await browser.newPage({ viewport: { width: 1500, height: 1100 } });
      const workflows = `${lab.info.uiUrl}/namespaces/default/workflows`;
      await page.goto(`${workflows}/start-workflow?workflowId=my-drain&taskQueue=casement-lab&workflowType=drainNode`);
      await page.locator('.cm-content').first().click();
      await page.keyboard.insertText('{"host": "win-1"}');
      await page.keyboard.press('Tab');
      await page.getByRole('button', { name: 'Start Workflow' }).click();
      await page.getByRole('link', { name: 'Workflow started successfully' }).click();
      await page.getByText('win-1 is drained, and stays cordoned').first().waitFor({ timeout: MINUTES });
      for (const step of [
        'Claim win-1',
        'Asking for leave to go out of service',
        'Cordoning the Node',
        'Evicting pods',
      ]) {
        await page.getByText(step).first().waitFor();
      }
    } finally {
      await browser.close();
    }
    assert.equal((await nodeOf(lab, host)).spec?.unschedulable, true);
    assert.equal(await lab.kube.of(Pods, 'default').get('web'), undefined);
  });
});
