"""Write random secrets for the Compose stack to `.env`, beside this file. Existing ones are kept."""

import base64
import secrets
from pathlib import Path

file = Path(__file__).with_name(".env")
if not file.exists():
    file.touch(mode=0o600)
    file.write_text(
        f"POSTGRES_PASSWORD={secrets.token_hex(24)}\n"
        f"API_SECRET_KEY={secrets.token_hex(32)}\n"
        f"JWT_SECRET={secrets.token_hex(64)}\n"
        f"FERNET_KEY={base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}\n"
    )
print(f"The secrets are in {file}.")
