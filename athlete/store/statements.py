"""The statements of every step. SQLAlchemy words each once, and the driver runs it, which takes a tenth of the time."""

from typing import Any

from sqlalchemy import ClauseElement, Connection, Dialect
from sqlalchemy.exc import DBAPIError


class Statement:
    def __init__(self, clause: ClauseElement, *columns: str) -> None:
        """For an insert or an update, name the columns that it sets. Rows come back as the driver has them."""
        self._clause, self._columns = clause, list(columns) or None
        self._worded: dict[str, tuple[str, dict[str, Any]]] = {}

    def __call__(self, db: Connection, /, **values: object) -> Any:
        """Run it in a transaction, and return the cursor."""
        return self.on(db.connection.driver_connection, db.dialect, values)

    def on(self, driver: Any, dialect: Dialect, values: dict[str, object]) -> Any:
        if dialect.name not in self._worded:
            compiled = self._clause.compile(dialect=dialect, column_keys=self._columns)
            self._worded[dialect.name] = str(compiled), dict(compiled.params or {})
        sql, constants = self._worded[dialect.name]
        try:
            return driver.execute(sql, constants | values)
        except dialect.loaded_dbapi.Error as error:
            raise DBAPIError.instance(sql, None, error, dialect.loaded_dbapi.Error) from None
