from drift_tasks.cli import main

raise SystemExit(main())
