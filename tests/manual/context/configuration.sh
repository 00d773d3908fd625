# shellcheck shell=bash

after() {
  eventually grep -r '"args":\["orders"\]' backups
  prints 'weekly_report' interlock cron list -C with-schedule.yml
}
